// What lies under the pydeck layers: an online basemap if one answers, or else bundled coastlines; and the city's places.
const BACKDROPS = ["new-york", "tokyo", "california"];
const LIGHT = { land: "#f5f4ef", water: "#cfdfe9", label: "#9aa3ab", place: "#6b7685" };
const DARK = { land: "#1a2230", water: "#0d1420", label: "#5d6b80", place: "#8b99ad" };
const fetched = new Map();

export function offlineStyle(dark) {
  const colours = dark ? DARK : LIGHT;
  const data = (name) => new URL(`../backdrops/${name}.geojson`, import.meta.url).href;
  const sources = Object.fromEntries([...BACKDROPS, "labels"].map((name) => [name, { type: "geojson", data: data(name) }]));
  return {
    version: 8,
    sources,
    layers: [
      { id: "land", type: "background", paint: { "background-color": colours.land } },
      ...BACKDROPS.map((name) => ({ id: name, source: name, type: "fill", paint: { "fill-color": colours.water } })),
      {
        id: "labels",
        source: "labels",
        type: "symbol",
        minzoom: 9,
        layout: { "text-field": ["get", "name"], "text-font": ["Arial"], "text-size": 11, "text-letter-spacing": 0.15, "text-transform": "uppercase" },
        paint: { "text-color": colours.label },
      },
    ],
  };
}

// The style at `url`, or null if there is none or it cannot be had.
export function onlineStyle(url) {
  if (!url) return null;
  if (!fetched.has(url)) fetched.set(url, fetch(url).then((reply) => (reply.ok ? reply.json() : null)).catch(() => null));
  return fetched.get(url);
}

// MapLibre draws the places, on a canvas of its own, so that a new prediction does not redraw thousands of dots.
export function withPlaces(style, places, dark) {
  const paint = {
    "circle-color": (dark ? DARK : LIGHT).place,
    "circle-opacity": 0.45,
    "circle-radius": ["interpolate", ["linear"], ["zoom"], 9, 1, 12, 1.8, 16, 4],
  };
  return {
    ...style,
    sources: { ...style.sources, "galm-places": { type: "geojson", data: places } },
    layers: [...style.layers, { id: "galm-places", source: "galm-places", type: "circle", paint }],
  };
}
