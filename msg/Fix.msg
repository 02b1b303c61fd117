# What the solver made of one round of a body's ranges, or of an external position between rounds.
# Sent for every round, also without a fix.

uint8 NO_FIX=0         # the numbers are NaN, and no pose is published
uint8 OK=1
uint8 POOR_GEOMETRY=2  # the anchors' layout magnifies range errors here
uint8 AMBIGUOUS=3      # a mirror image fits as well; the covariance covers both
uint8 COASTING=4       # too few ranges: predicted from the motion so far
uint8 INCONSISTENT=5   # the measurements do not fit the site or each other

std_msgs/Header header  # the stamp of the round's last range; the site's frame
string body

uint8 status
float64[3] position     # m, the body's origin
float64[9] covariance   # m^2, row-major
float64 yaw             # rad; NaN when the heading is unknown
float64 yaw_sigma       # rad
string[] rejected       # anchors whose ranges did not fit
uint32 resets           # how often another estimate has taken over; where this changes, the pose may jump
string floor            # the name of the floor that the body is on; empty when there is none
string zone             # the name of the zone that it is in; empty when there is none
