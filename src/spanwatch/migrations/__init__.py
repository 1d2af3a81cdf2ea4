"""All that spanwatch knows of the formats that earlier releases wrote."""
