# Ranges from one tag. Two or more are a whole round of that tag; single ones are grouped by stamp.
# The arrays run in parallel. Each one after "ranges" may be empty, and NaN means unknown.

uint8 UNCORRECTED=0    # no model
uint8 COMMON_OFFSET=1  # the model does not know this anchor
uint8 OFFSET=2         # only what needs no orientation is corrected
uint8 FULL=3           # the tag's orientation is corrected for as well
uint8 RANGE_BIAS=4     # the radio maker's table of bias by signal level

uint8 ORIENTATION_NONE=0
uint8 ORIENTATION_RELATIVE=1  # roll and pitch hold; the yaw has an unknown offset from the site
uint8 ORIENTATION_SITE=2      # in the site's frame

std_msgs/Header header      # when the ranges were measured
string tag
string[] anchors
float64[] ranges            # m, always as measured
float64[] rx_power          # dBm
float64[] first_path_power  # dBm

# The ranging node fills in the rest.
float64[] corrections       # m, to add to the range
float64[] variances         # m^2, of the correction: an error that lasts, unlike the radio's noise
uint8[] levels              # UNCORRECTED ... RANGE_BIAS
geometry_msgs/Quaternion orientation  # of the body, as looked up
geometry_msgs/Point odometry          # its position in the same frame; constant from an IMU
uint8 orientation_status

# Measured, like the ranges: the tag as each anchor sees it. Empty when there is none.
float64[] azimuths          # rad, counter-clockwise from the anchor's x axis
