"""The web console: pages that call the API with the signed-in user's own key."""
