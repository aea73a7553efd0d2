"""The inpainter, a part of DaCUP, Road Inpainting and the inpainting filter."""
