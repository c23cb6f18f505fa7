"""Small widgets that know nothing of NMS."""
