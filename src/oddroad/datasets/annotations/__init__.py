"""Readers of what labelling tools save, and of a scan's verdicts.

They are written here because supervision reads neither CVAT's XML nor LabelMe's masks, and fails a whole set for one
bad annotation, and because Datumaro would hold back NumPy and OpenCV. pycocotools draws the polygons.
"""
