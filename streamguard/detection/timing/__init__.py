"""When readings come: their order, their pace, and their silences."""
