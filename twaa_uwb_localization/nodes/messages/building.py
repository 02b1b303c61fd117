"""A site's maps as messages."""

from array import array

from nav_msgs.msg import MapMetaData, OccupancyGrid
from std_msgs.msg import Header

from twaa_uwb_localization import geometry
from twaa_uwb_localization.nodes.messages import convert
from twaa_uwb_localization.site import Map


def occupancy_grid(plan: Map, level: float, frame: str) -> OccupancyGrid:
    (x, y, yaw), (rows, columns) = plan.origin, plan.cells.shape
    corner = convert.pose((x, y, level), geometry.about_z(yaw))
    info = MapMetaData(resolution=float(plan.resolution), width=columns, height=rows, origin=corner)
    return OccupancyGrid(header=Header(frame_id=frame), info=info, data=array("b", plan.cells.tobytes()))
