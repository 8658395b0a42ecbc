"""A coffee-ordering agent in 23 layers. `cafe.agent` puts them together."""
