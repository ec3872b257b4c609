from .geometries import read_frames as read_frames
