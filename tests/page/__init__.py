"""Tests of the page. They are a package so that its server and browser end with them."""
