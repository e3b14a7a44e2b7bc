"""The HTML page, used in headless Chromium and Firefox as a person would use it."""
