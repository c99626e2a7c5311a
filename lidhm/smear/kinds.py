"""What the staging network tells apart."""

STAGES = ("ring", "trophozoite", "schizont", "gametocyte")
INFECTED, UNINFECTED, WHITE_CELL, DEBRIS = "infected", "uninfected", "white cell", "debris"
FOREIGN = "foreign"
"""No part of a stained thin smear."""

KINDS = (*STAGES, WHITE_CELL, DEBRIS, FOREIGN, UNINFECTED)
