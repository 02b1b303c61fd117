"""What a site's maps, floors and zones say about a path or a place."""
