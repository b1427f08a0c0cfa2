"""Figures published by others for the same benchmark. None was measured here."""

# Acc@1 on NYC test. All but the last are from table 2 of the GA-LLM paper.
NYC = {
    "FPMC": 0.1003,
    "GETNext": 0.2435,
    "MTNet": 0.2620,
    "STHGCN": 0.2734,
    "ROTAN": 0.3106,
    "LLM4POI, 7B": 0.3372,
    "GA-LLM, 7B": 0.3919,
    "ROS, 4B": 0.448,
}

# Tables 3 and 5 of the same paper.
ABLATIONS = {
    "full": 0.3919,
    "no GCIM": 0.3729,
    "no Fourier": 0.3800,
    "no PAM": 0.3826,
    "POIs as new tokens": 0.3389,
    "LLM4POI": 0.3372,
}
