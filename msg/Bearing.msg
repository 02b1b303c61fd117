# The direction of a gateway, seen from an array.

uint8 NO_SIGNAL=0  # no bearing: angle and sigma are NaN
uint8 TRACKING=1   # this frame supports the bearing
uint8 HELD=2       # the last bearing, kept while the signal or the consensus is missing

std_msgs/Header header  # the stamp and frame of the correlation frame
string body
string gateway

uint8 status
float64 angle           # rad, counter-clockwise from the array's forward x axis
float64 sigma           # rad; NaN where the method gives none
bool poor_fit           # the matrix is unlike one plane wave: check the channel order

# y = w^H u steers the array to the angle. Empty without a bearing.
float64[] weights_real
float64[] weights_imag
float64 spacing         # wavelengths, as assumed for the weights
