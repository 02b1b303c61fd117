"""One body's fixes as a GPS receiver's, in a site that has an origin."""

import math

from sensor_msgs.msg import NavSatFix, NavSatStatus

from twaa_uwb_localization import geodesy, topics
from twaa_uwb_localization.estimation.structs import Record
from twaa_uwb_localization.nodes.base.node import BaseNode
from twaa_uwb_localization.nodes.messages import convert
from twaa_uwb_localization.records import GOOD_STATUSES
from twaa_uwb_localization.site import Origin


class NavSat:
    def __init__(self, node: BaseNode, origin: Origin, body: str, frame: str) -> None:
        """`frame` is the robot's own, in which its readers look for the antenna."""
        self._origin, self._frame = origin, frame
        self._publisher = node.publisher(NavSatFix, topics.body_topic(body, topics.NAV_SAT_FIX))

    def publish(self, fix: Record) -> None:
        if not self._publisher.get_subscription_count():
            return
        message = NavSatFix(header=convert.header(float(fix["time"]), self._frame))
        message.status.status, place = NavSatStatus.STATUS_NO_FIX, (math.nan, math.nan, math.nan)
        if fix["status"] in GOOD_STATUSES:
            message.status.status = NavSatStatus.STATUS_FIX
            place = geodesy.geodetic(self._origin, fix["position"])
            message.position_covariance[:] = geodesy.enu_covariance(self._origin, fix["covariance"]).ravel()
            message.position_covariance_type = NavSatFix.COVARIANCE_TYPE_KNOWN
        message.latitude, message.longitude, message.altitude = place
        self._publisher.publish(message)
