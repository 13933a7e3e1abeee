"""The point-and-click app. It holds no statistics: every number comes from a call of the public API."""
