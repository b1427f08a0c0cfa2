"""Launches the page. Hugging Face Spaces runs this file; elsewhere it is the same as `galm serve`."""

from app.page.launch import serve

if __name__ == "__main__":
    serve()
