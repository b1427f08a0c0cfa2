// The two linked maps. Their layers are built by pydeck on the server and drawn by the deck.gl that pydeck bundles.
import { offlineStyle, onlineStyle, withPlaces } from "./basemap.js";

const STACK = ["heat", "tiles", "keys", "reasons", "path", "error", "visits", "guesses", "labels", "numbers"]; // lowest first
const PICK_PIXELS = 5;
const RANK_PIXELS = 11;
const MARGIN_PIXELS = 30;

function loadDeck() {
  const src = new URL("../deck/index.js", import.meta.url).href;
  return new Promise((onload, onerror) => document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror })));
}

class Pane {
  layers = []; // by their place in the stack
  #shown = new WeakMap(); // what deck.gl was given for each, so that it redoes only those that changed

  // Resolves once deck.gl sits on the MapLibre map, which createDeck hands only to onAdd.
  attach(frame, mapStyle, click) {
    this.frame = frame;
    const jsonInput = { mapProvider: "maplibre", mapStyle, layers: [] };
    this.overlay = createDeck({ container: frame.querySelector(".map"), jsonInput });
    const onAdd = this.overlay.onAdd.bind(this.overlay);
    return new Promise((resolve) => {
      this.overlay.onAdd = (map) => {
        this.map = map;
        for (const gesture of [map.doubleClickZoom, map.dragRotate, map.touchPitch]) gesture.disable();
        map.touchZoomRotate.disableRotation();
        if (matchMedia("(pointer: coarse)").matches) map.cooperativeGestures.enable(); // one finger scrolls the page
        map.on("click", ({ point, lngLat }) => click(this.#spotAt(point, lngLat)));
        map.on("mousemove", ({ point }) => this.#tell(point));
        map.on("zoomend", () => this.overlay.setProps({ layers: this.#decluttered() }));
        map.on("mouseout", () => this.#tell(null));
        map.on("movestart", () => this.#tell(null));
        queueMicrotask(() => resolve(this));
        return onAdd(map);
      };
    });
  }

  // Replaces the given layers and keeps the others as they are. Resolves once the frame is drawn.
  update(specs) {
    if (!specs.length) return;
    updateDeck({ layers: specs }, this.overlay, ({ layers }) => {
      for (const layer of layers) this.layers[STACK.indexOf(layer.id)] = layer;
      return { layers: this.#decluttered() };
    });
    const deck = this.overlay._deck;
    return (this.drawn ??= new Promise((resolve) => {
      deck.setProps({ onAfterRender: () => (resolve(), (this.drawn = null)) });
    }));
  }

  // The layers without the labels that have no room: a key below its `zoom`, or a rank under a better one.
  #decluttered() {
    const covers = (row) => (other) => other.yields && this.map.project(other.at).dist(this.map.project(row.at)) < RANK_PIXELS;
    const shown = (row, index, rows) => !(row.zoom > this.map.getZoom() || (row.yields && rows.slice(index + 1).some(covers(row))));
    return this.layers.filter(Boolean).map((layer) => {
      const data = layer.props.data.filter(shown);
      const last = this.#shown.get(layer);
      const same = last?.props.data.length === data.length && data.every((row, index) => row === last.props.data[index]);
      if (!same) this.#shown.set(layer, layer.clone({ data }));
      return this.#shown.get(layer);
    });
  }

  // The topmost marker under the pointer. A few projections cost far less than a picking pass on the GPU.
  #markerAt(point, wanted) {
    const markers = this.layers.flatMap((layer) => layer.props.data).filter((row) => row.at && wanted(row));
    const { lng } = this.map.unproject(point);
    const pixel = ([longitude, latitude]) => this.map.project([longitude + 360 * Math.round((lng - longitude) / 360), latitude]);
    return markers.findLast(({ at, radius }) => pixel(at).dist(point) <= Math.max(radius, PICK_PIXELS));
  }

  #spotAt(point, lngLat) {
    const { lng, lat } = lngLat.wrap();
    const marker = this.#markerAt(point, (row) => row.poi !== undefined);
    return { latitude: lat, longitude: lng, poi: marker?.poi };
  }

  #textAt(point) {
    const marker = this.#markerAt(point, (row) => row.tip);
    if (marker) return marker.tip;
    const box = [-PICK_PIXELS, PICK_PIXELS].map((gap) => [point.x + gap, point.y + gap]);
    const [place] = this.map.getLayer("galm-places") ? this.map.queryRenderedFeatures(box, { layers: ["galm-places"] }) : [];
    if (place) return place.properties.label;
    const { lng, lat } = this.map.unproject(point);
    const holds = ({ polygon: [[west, north], , [east, south]] }) => west <= lng && lng < east && south <= lat && lat < north;
    return this.layers[STACK.indexOf("heat")]?.props.data.find(holds)?.tip;
  }

  #tell(point) {
    const tip = this.frame.querySelector(".tip");
    const text = point && this.#textAt(point);
    tip.hidden = !text;
    if (!text) return;
    tip.textContent = text;
    const left = Math.max(4, Math.min(point.x + 14, this.frame.clientWidth - tip.offsetWidth - 4));
    tip.style.translate = `${left}px ${point.y > 90 ? point.y - tip.offsetHeight - 12 : point.y + 18}px`;
  }
}

export class Maps {
  #panes = [];
  #city = null;
  #frame = null;
  #places = { type: "FeatureCollection", features: [] };
  #allPlaces = true;
  #clouds = 0;
  #following = false;

  constructor(root, dark, server) {
    Object.assign(this, { root, dark, server });
    this.ready = this.#build();
  }

  async #build() {
    await loadDeck();
    // deck.gl attaches only after a style has loaded, so the maps start on an empty one.
    const blank = () => ({ version: 8, sources: {}, layers: [] });
    const frames = [...this.root.querySelectorAll(".frame")];
    this.#panes = await Promise.all(frames.map((frame) => new Pane().attach(frame, blank(), this.server.click)));
    let syncing = false;
    let timer;
    for (const { map, frame, layers } of this.#panes) {
      Object.assign(frame, { map, layers }); // for the browser tests and benchmark
      map.on("move", () => {
        if (syncing) return;
        syncing = true;
        for (const other of this.#panes) if (other.map !== map) other.map.jumpTo({ center: map.getCenter(), zoom: map.getZoom() });
        syncing = false;
      });
      for (const event of ["pointermove", "pointerdown", "wheel", "keydown"]) {
        frame.addEventListener(event, () => (this.#following = false), { passive: true });
      }
      map.on("moveend", () => {
        clearTimeout(timer);
        if (!this.#allPlaces) timer = setTimeout(() => this.#loadPlaces(), 250);
      });
      for (const button of frame.querySelectorAll("[data-zoom]")) {
        button.onclick = () => map.easeTo({ zoom: map.getZoom() + +button.dataset.zoom, duration: 200 });
      }
    }
    this.restyle();
  }

  async restyle() {
    const dark = this.dark();
    const apply = (style, kind) => {
      for (const { map } of this.#panes) map.setStyle(withPlaces(style, this.#places, dark));
      this.root.dataset.basemap = kind;
    };
    apply(offlineStyle(dark), "offline");
    const online = await onlineStyle(this.root.dataset[dark ? "basemapDark" : "basemapLight"]);
    if (online && dark === this.dark()) apply(online, "online");
  }

  // Draws the changed layers, named map/<both, or the side>/<id>. Resolves once they are on screen.
  // `camera` is "fit", "follow" or "stay". The first two also keep later answers in view, until the visitor takes over.
  async show(city, layers, frame, camera) {
    if (!(await this.ready.then(() => true, () => false))) return;
    this.#frame = frame;
    if (camera) this.#following = camera !== "stay";
    if (camera === "fit" || (this.#following && !this.#inView(frame))) this.fit();
    if (city !== this.#city) {
      this.#city = city;
      this.#loadPlaces();
    }
    const drawn = this.#panes.map((pane, side) => {
      const own = Object.entries(layers).filter(([name]) => ["both", `${side}`].includes(name.split("/")[1]));
      return pane.update(own.map(([, spec]) => spec));
    });
    if (this.root.checkVisibility() && !document.hidden) await Promise.all(drawn);
  }

  fit() {
    const padding = { top: 52, bottom: 56, left: 56, right: 64 };
    if (this.#frame && this.root.checkVisibility()) this.#panes[0]?.map.fitBounds(this.#frame, { padding, maxZoom: 13.5, animate: false });
  }

  centre(center) {
    this.#following = false;
    this.#panes[0]?.map.easeTo({ center, duration: 300 });
  }

  #inView([west, south, east, north]) {
    const { map, frame } = this.#panes[0];
    const [low, high] = [map.project([west, north]), map.project([east, south])];
    return Math.min(low.x, low.y, frame.clientWidth - high.x, frame.clientHeight - high.y) > MARGIN_PIXELS;
  }

  async #loadPlaces() {
    const turn = ++this.#clouds;
    const reply = await this.server.cloud(this.#panes[0].map.getBounds().toArray().flat());
    if (!reply || turn !== this.#clouds) return;
    this.#allPlaces = reply.all;
    const features = reply.places.map(([longitude, latitude, label]) => ({
      type: "Feature",
      geometry: { type: "Point", coordinates: [longitude, latitude] },
      properties: { label },
    }));
    this.#places = { type: "FeatureCollection", features };
    for (const { map } of this.#panes) {
      const fill = () => map.getSource("galm-places")?.setData(this.#places);
      if (!fill()) map.once("idle", fill);
    }
    this.root.dataset.places = features.length;
  }
}
