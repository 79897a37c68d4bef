"""Views with overlapping strides."""

from ..ops.neighbours.sliding import sliding_window_view

__all__ = ["sliding_window_view"]
