"""The sample, lessons and icons that ship with nmsviewer."""
