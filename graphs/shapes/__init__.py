"""The shapes of dmp's graphs: waves of tiles for exact joins, and forests of pipelines for trees."""
