"""`accepted/`: the accepted events, in the formats of labelling and viewing tools."""
