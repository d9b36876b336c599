"""How much of a written page comes back through ABC and through MusicXML."""
