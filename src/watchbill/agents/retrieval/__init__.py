"""Search by meaning and by words, among skills, tools and the files of a folder."""
