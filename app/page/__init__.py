"""The web page. The browser holds the scene; each action sends it here and gets back the parts that changed."""
