# Every parameter of every node, at its default. Copy this file, keep what you change, and pass it as
# params_file:=FILE to a launch file, or as --ros-args --params-file FILE to a node.
# A launch argument that is not empty takes precedence.

/**/array_node:
  ros__parameters:
    # the receiver channel of each element in turn, such as 3,2,1,0; if empty, all in order
    channels: ""
    # samples averaged in a frame (1 to 1000000)
    snapshots: 300
    # HOST:PORT of a Heimdall server (its port is 5000), or a SigMF recording
    source: ""
    # gap between elements; the least, if it varies [m] (0 to 100)
    spacing: 0.0
    # greatest gap; 0 for a rigid array [m] (0 to 100)
    spacing_max: 0.0
    # in place of spacing: of a circle, numbered clockwise from +x [m] (0 to 100)
    radius: 0.0
    # in place of spacing: each element's x,y, such as 0,0 0.1,0 0,0.1 [m]
    positions: ""
    # of the signal; 0 for the source's own [Hz] (0 to 1e+12)
    frequency: 0.0
    # most frames to publish [Hz] (0.01 to 10000)
    frame_rate: 100.0
    # silence after which to connect again [s] (0.1 to 3600)
    timeout: 5.0
    # use the server's stamps as they are: its clock agrees with ours
    receiver_clock: false
    # who carries the array, as named in the site file
    body: ""
    # the transmitter that is heard, as named in the site file
    gateway: ""
    # the array's tf frame
    frame_id: "array"

/**/doa_node:
  ros__parameters:
    # how a matrix becomes a bearing (hsnn_soft, hsnn, mlp, root_music)
    method: "hsnn_soft"
    # hsnn only: frames that must agree on the sector (1 to 1000)
    window: 3
    # a folder written by `train`; if empty, the shipped models
    models: ""
    # give no bearing without a signal; off, as in the paper, noise has one too
    gate: true
    # how long a bearing outlives its signal [s] (0 to 60)
    hold: 0.5
    # coherence between channels that the receiver shows with no signal (0 to 0.9)
    min_coherence: 0.005
    # drop and count a message that has queued this long [s] (0.01 to 3600)
    max_delay: 1.0

/**/driver_node:
  ros__parameters:
    # the family of the UWB device (dwm1001, dwm3001, linktrack, mauwb, dw1000, trek1000, json, makerfabs, pans)
    device: ""
    # its serial port, such as /dev/ttyACM0; or socket://, tcpin:// or udpin://HOST:PORT, mqtt:// or mqtts://HOST:PORT/TOPIC, or - for standard input
    port: ""
    # its baud rate; 0 for the family's default (0 to 12000000)
    baud: 0
    # a site file, whose spelling of the ids is used
    site: ""
    # id of a tag that does not name itself; if empty, the site's only tag, its peer, or T0
    tag: ""
    # dwm3001 only: addresses to range to, such as 1,2,3,4; if empty, as saved
    anchors: ""
    # json only: where its values are, such as tag=id,anchor=links.a,range=links.r
    fields: ""
    # json only: of its stamps; if empty, it is learned (, s, ms, us, ns)
    time_unit: ""
    # json only: of its ranges and positions, if not m (, m, cm, mm, ft, inch)
    range_unit: ""

/**/marker_node:
  ros__parameters:
    # the site file, or a bag that holds one
    site: ""
    # the bodies to serve, such as robot,cart; if empty, all
    bodies: ""
    # how often the markers are drawn [Hz] (0.1 to 100)
    marker_rate: 10.0
    # serve the live view to a browser
    view: false
    # length of each body's trail [s] (0 to 3600)
    trail: 20.0
    # HOST or HOST:PORT of the page; whoever can reach it sees the positions
    address: "127.0.0.1"
    # a Nav2 map's .yaml, or an image, to draw on the floor
    floor_plan: ""
    # of an image: the size of a pixel [m] (0 to 100)
    floor_scale: 0.0
    # of an image: X,Y or X,Y,YAW of its lower left corner [m, rad]
    floor_origin: ""
    # drop and count a message that has queued this long [s] (0.01 to 3600)
    max_delay: 1.0

/**/player_node:
  ros__parameters:
    # start once these nodes are up, such as ranging_node,solver_node
    wait_for: ""
    # speed of the published clock against real time (0.01 to 100)
    rate: 1.0
    # the bag to play
    bag: ""
    # start again at the end
    loop: false
    # play recorded bearings even if the bag holds their frames
    play_bearings: false
    # leave out map to odom, because the solver will publish it
    skip_map_to_odom: false
    # replace every stamp by the time at which it was recorded
    receive_times: false
    # the site file, or a bag that holds one
    site: ""
    # the bodies to serve, such as robot,cart; if empty, all
    bodies: ""
    # Range topics such as /uwb/{tag}/{anchor}/range, or a kit's own topic
    range_topics: ""

/**/ranging_node:
  ros__parameters:
    # the site file, or a bag that holds one
    site: ""
    # the bodies to serve, such as robot,cart; if empty, all
    bodies: ""
    # Range topics such as /uwb/{tag}/{anchor}/range, or a kit's own topic
    range_topics: ""
    # a range model from `calibrate`; if empty, ranges pass through
    model: ""
    # the longest a range waits for a solver that has fallen behind [s] (0 to 60)
    pose_wait: 0.1
    # model applies the named model, if any; range_bias applies the DW1000 maker's table (model, range_bias, none)
    correction: "model"
    # the longest a range waits for a late orientation [s] (0 to 60)
    orientation_wait: 0.5
    # drop and count a message that has queued this long [s] (0.01 to 3600)
    max_delay: 1.0
    # the fields of the messages on range_topics, such as anchor=ranges.id,range=ranges.dis
    fields: ""
    # of the field that `fields` names as time (s, ms, us, ns)
    time_unit: "s"
    # of the ranges on range_topics (m, cm, mm, ft, inch)
    range_unit: "m"

/**/recorder_node:
  ros__parameters:
    # Range topics such as /uwb/{tag}/{anchor}/range, or a kit's own topic
    range_topics: ""
    # the bag to write: a folder that does not exist yet
    bag: ""
    # further topics to record, such as /mocap/pose,/imu
    topics: ""
    # the site file, or a bag that holds one
    site: ""
    # the bodies to serve, such as robot,cart; if empty, all
    bodies: ""

/**/sim_node:
  ros__parameters:
    # start once these nodes are up, such as ranging_node,solver_node
    wait_for: ""
    # speed of the published clock against real time (0.01 to 100)
    rate: 1.0
    # the site file, or a bag that holds one
    site: ""
    # the bodies to serve, such as robot,cart; if empty, all
    bodies: ""
    # end after this long; 0 to walk on [s] (0 to 1000000000)
    duration: 0.0
    # publish /clock, for nodes on simulated time
    publish_clock: false
    # seed of what lasts between walks: radios, walls (0 to 2147483647)
    hardware_seed: 0
    # white noise of a range [m] (0 to 10)
    range_noise: 0.025
    # share of unblocked ranges that are lost (0 to 1)
    range_loss: 0.02
    # mean offset that each radio adds [m] (-10 to 10)
    device_offset: 0.06
    # spread of that offset among radios [m] (0 to 10)
    device_spread: 0.06
    # range error that depends on the place [m] (0 to 10)
    multipath: 0.03
    # ranges depend on the anchor's direction from the tag
    orientation_bias: true
    # strong signals read short
    level_bias: true
    # ranges to anchors behind a tag are longer, weaker and often lost
    body_blocking: true
    # raw IMU samples of each body with an imu_topic; 0 for none [Hz] (0 to 2000)
    imu_rate: 100.0
    # accelerometer noise density [m/s^2/sqrt(Hz)] (0 to 10)
    accel_noise: 0.002
    # sigma of its bias at the start [m/s^2] (0 to 100)
    accel_bias: 0.1
    # random walk of that bias [m/s^2/sqrt(s)] (0 to 10)
    accel_bias_walk: 0.0005
    # gyroscope noise density [rad/s/sqrt(Hz)] (0 to 1)
    gyro_noise: 0.0002
    # sigma of its bias at the start [rad/s] (0 to 10)
    gyro_bias: 0.005
    # random walk of that bias [rad/s/sqrt(s)] (0 to 1)
    gyro_bias_walk: 2e-05
    # odometry of a wheeled body; 0 for none [Hz] (0 to 1000)
    odometry_rate: 50.0
    # share by which distances read long (-0.9 to 10)
    odometry_scale_error: 0.02
    # share by which turns read large (-0.9 to 10)
    odometry_turn_error: 0.03
    # false turn from unequal wheels [rad/m] (-1 to 1)
    odometry_veer: 0.005
    # noise of each wheel's travel [m/sqrt(m)] (0 to 1)
    wheel_noise: 0.002
    # share of the seconds in which wheels slip (0 to 1)
    wheel_slip: 0.0
    # pieces tried on each square metre of a map; those that fit stay (0 to 2)
    furniture: 0.15
    # loss straight through a floor [dB] (0 to 200)
    slab_loss: 16.0
    # the floor on which the bodies start; by default the seed chooses
    start_floor: ""
    # seed of the walk and of all noise (0 to 2147483647)
    seed: 0
    # the bodies that drive on wheels, such as robot,cart; the others walk
    wheeled: ""
    # walking or driving pace [m/s] (0.01 to 10)
    speed: 1.2
    # rounds of each tag; 0 for none [Hz] (0 to 1000)
    range_rate: 20.0
    # use only this many, the nearest; 0 for all (0 to 10000)
    anchors_per_round: 0
    # keep only this many of a round, the strongest; 0 for all (0 to 10000)
    strongest: 0
    # measure time differences of arrival in place of two-way ranges
    tdoa: false
    # for TDoA, noise of an anchor's clock [m] (0 to 10)
    sync_noise: 0.05
    # UWB is silent this long in each period [s] (0 to 1000000)
    blackout: 0.0
    # a blackout ends each such period [s] (0.01 to 1000000)
    blackout_period: 30.0
    # rate of the truth and the orientation [Hz] (1 to 1000)
    pose_rate: 100.0
    # the orientation given: none, a yaw with an unknown drifting offset, or the yaw in the site (none, relative, site)
    orientation: "none"
    # its noise about each axis [rad] (0 to 1)
    orientation_noise: 0.01
    # drift of a relative yaw [rad/s] (-1 to 1)
    yaw_drift: 0.002
    # frames from each gateway; 0 for none [Hz] (0 to 10000)
    frame_rate: 100.0
    # signal-to-noise ratio at the array [dB] (-40 to 60)
    snr: 0.0
    # how long a crumple lasts; 0 redraws it every frame [s] (0 to 1000000)
    cloth_memory: 1.0
    # elements of the array (2 to 8)
    elements: 4
    # least gap between elements [wavelengths] (0.01 to 0.5)
    spacing_min: 0.3
    # greatest gap between elements [wavelengths] (0.01 to 0.5)
    spacing_max: 0.5
    # greatest gain error of an element [dB] (0 to 40)
    gain_error: 10.0
    # samples averaged in a frame (1 to 1000000)
    snapshots: 300

/**/solver_node:
  ros__parameters:
    # the site file, or a bag that holds one
    site: ""
    # the bodies to serve, such as robot,cart; if empty, all
    bodies: ""
    # least noise of one range [m] (0.001 to 10)
    range_sigma: 0.05
    # longer ranges are rejected [m] (1 to 10000)
    max_range: 300.0
    # the longest a round may last [s] (0.001 to 10)
    round_timeout: 0.25
    # let the tracker learn the ranges' offsets and scale
    learn_offsets: true
    # error of another system's position that states none [m] (0.001 to 100)
    external_sigma: 0.2
    # how briskly the body changes speed, before that is learned [m/s²/√Hz] (0.01 to 100)
    acceleration_noise: 1.0
    # noise density, vibration included [m/s²/√Hz] (1e-05 to 10)
    accelerometer_noise: 0.035
    # bias at switch-on [m/s²] (1e-05 to 10)
    accelerometer_bias: 0.2
    # noise density [rad/s/√Hz] (1e-06 to 1)
    gyro_noise: 0.002
    # bias at switch-on [rad/s] (1e-06 to 1)
    gyro_bias: 0.04
    # error in position that a metre of travel adds [m/√m] (0.0001 to 10)
    odometry_noise: 0.015
    # error in yaw that a radian of turning adds [rad/√rad] (0.0001 to 10)
    odometry_turn_noise: 0.022
    # tracker filters over time; ls solves each round alone (tracker, ls)
    method: "tracker"
    # publish each body's fix as the frame BODY_uwb
    publish_tf: true
    # be the robot's localiser: publish map to odom
    publish_map_to_odom: false
    # how far ahead map to odom is dated, so that it can be looked up [s] (0 to 10)
    transform_tolerance: 1.0
    # where the robot starts, as x,y,yaw in metres and radians
    initial_pose: ""
    # most poses to publish, with an IMU or odometry [Hz] (0.1 to 1000)
    pose_rate: 50.0
    # the longest a range waits for a bearing that is due [s] (0 to 60)
    bearing_wait: 0.05
    # likewise for IMU data, odometry or an external position [s] (0 to 60)
    motion_wait: 0.05
    # how late a range may come and still be applied at its own stamp [s] (0 to 60)
    range_wait: 0.5
    # the longest a range waits for a late orientation [s] (0 to 60)
    orientation_wait: 0.5
    # drop and count a message that has queued this long [s] (0.01 to 3600)
    max_delay: 1.0
