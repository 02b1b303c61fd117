rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data: null
  duration:
    nanoseconds: 10693825268
  files:
  - duration:
      nanoseconds: 10693825268
    message_count: 1926
    path: bag_tdoa.mcap
    starting_time:
      nanoseconds_since_epoch: 1799211439132152876
  message_count: 1926
  relative_file_paths:
  - bag_tdoa.mcap
  ros_distro: rosbags
  starting_time:
    nanoseconds_since_epoch: 1799211439132152876
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 47
    topic_metadata:
      name: /diagnostics
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:
        {nsec: 854775807, sec: 9223372036}\n  depth: 100\n  durability: 2\n  history:
        1\n  lifespan: {nsec: 854775807, sec: 9223372036}\n  liveliness: 1\n  liveliness_lease_duration:
        {nsec: 854775807, sec: 9223372036}\n  reliability: 1"
      serialization_format: cdr
      type: diagnostic_msgs/msg/DiagnosticArray
      type_description_hash: 
        RIHS01_5a8a36efb05fb25070fa0fb3810290c0e6cd4862b54a8fb975a1ee8dc55a333e
  - message_count: 1
    topic_metadata:
      name: /site
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:
        {nsec: 854775807, sec: 9223372036}\n  depth: 100\n  durability: 1\n  history:
        1\n  lifespan: {nsec: 854775807, sec: 9223372036}\n  liveliness: 1\n  liveliness_lease_duration:
        {nsec: 854775807, sec: 9223372036}\n  reliability: 1"
      serialization_format: cdr
      type: std_msgs/msg/String
      type_description_hash: 
        RIHS01_df668c740482bbd48fb39d76a70dfd4bd59db1288021743503259e948f6b1a18
  - message_count: 80
    topic_metadata:
      name: /wearer/truth
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:
        {nsec: 854775807, sec: 9223372036}\n  depth: 100\n  durability: 2\n  history:
        1\n  lifespan: {nsec: 854775807, sec: 9223372036}\n  liveliness: 1\n  liveliness_lease_duration:
        {nsec: 854775807, sec: 9223372036}\n  reliability: 1"
      serialization_format: cdr
      type: geometry_msgs/msg/PoseStamped
      type_description_hash: 
        RIHS01_10f3786d7d40fd2b54367835614bff85d4ad3b5dab62bf8bca0cc232d73b4cd8
  - message_count: 200
    topic_metadata:
      name: /wearer/imu
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:
        {nsec: 854775807, sec: 9223372036}\n  depth: 100\n  durability: 2\n  history:
        1\n  lifespan: {nsec: 854775807, sec: 9223372036}\n  liveliness: 1\n  liveliness_lease_duration:
        {nsec: 854775807, sec: 9223372036}\n  reliability: 1"
      serialization_format: cdr
      type: sensor_msgs/msg/Imu
      type_description_hash: 
        RIHS01_7d9a00ff131080897a5ec7e26e315954b8eae3353c3f995c55faf71574000b5b
  - message_count: 120
    topic_metadata:
      name: /correlation
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:
        {nsec: 854775807, sec: 9223372036}\n  depth: 100\n  durability: 2\n  history:
        1\n  lifespan: {nsec: 854775807, sec: 9223372036}\n  liveliness: 1\n  liveliness_lease_duration:
        {nsec: 854775807, sec: 9223372036}\n  reliability: 1"
      serialization_format: cdr
      type: twaa_uwb_localization/msg/CorrelationFrame
      type_description_hash: 
        RIHS01_a5d94217001dc99f244215e444a6495658853d8865433a269e69c611ebcc0518
  - message_count: 120
    topic_metadata:
      name: /bearing_truth
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:
        {nsec: 854775807, sec: 9223372036}\n  depth: 100\n  durability: 2\n  history:
        1\n  lifespan: {nsec: 854775807, sec: 9223372036}\n  liveliness: 1\n  liveliness_lease_duration:
        {nsec: 854775807, sec: 9223372036}\n  reliability: 1"
      serialization_format: cdr
      type: twaa_uwb_localization/msg/Bearing
      type_description_hash: 
        RIHS01_7ad7907a329058da15ba045bd147523cd01c76fdf3329795c8f88c2604ac277b
  - message_count: 40
    topic_metadata:
      name: /tdoa
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:
        {nsec: 854775807, sec: 9223372036}\n  depth: 100\n  durability: 2\n  history:
        1\n  lifespan: {nsec: 854775807, sec: 9223372036}\n  liveliness: 1\n  liveliness_lease_duration:
        {nsec: 854775807, sec: 9223372036}\n  reliability: 1"
      serialization_format: cdr
      type: twaa_uwb_localization/msg/Tdoa
      type_description_hash: 
        RIHS01_5e45a765f8d9b4f844be1af3cb0930a85801b4cd5c7e0129313dad124afd85bf
  - message_count: 120
    topic_metadata:
      name: /bearing
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:
        {nsec: 854775807, sec: 9223372036}\n  depth: 100\n  durability: 2\n  history:
        1\n  lifespan: {nsec: 854775807, sec: 9223372036}\n  liveliness: 1\n  liveliness_lease_duration:
        {nsec: 854775807, sec: 9223372036}\n  reliability: 1"
      serialization_format: cdr
      type: twaa_uwb_localization/msg/Bearing
      type_description_hash: 
        RIHS01_7ad7907a329058da15ba045bd147523cd01c76fdf3329795c8f88c2604ac277b
  - message_count: 40
    topic_metadata:
      name: /wearer/fix
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:
        {nsec: 854775807, sec: 9223372036}\n  depth: 100\n  durability: 2\n  history:
        1\n  lifespan: {nsec: 854775807, sec: 9223372036}\n  liveliness: 1\n  liveliness_lease_duration:
        {nsec: 854775807, sec: 9223372036}\n  reliability: 1"
      serialization_format: cdr
      type: twaa_uwb_localization/msg/Fix
      type_description_hash: 
        RIHS01_3fddf7a1006082390c6fc6fb4a027571d12c4ac6197f1fd3c6b94a20e7366723
  - message_count: 193
    topic_metadata:
      name: /wearer/pose
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:
        {nsec: 854775807, sec: 9223372036}\n  depth: 100\n  durability: 2\n  history:
        1\n  lifespan: {nsec: 854775807, sec: 9223372036}\n  liveliness: 1\n  liveliness_lease_duration:
        {nsec: 854775807, sec: 9223372036}\n  reliability: 1"
      serialization_format: cdr
      type: geometry_msgs/msg/PoseWithCovarianceStamped
      type_description_hash: 
        RIHS01_26432f9803e43727d3c8f668d1fdb3c630f548af631e2f4e31382371bfea3b6e
  - message_count: 193
    topic_metadata:
      name: /wearer/odometry
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:
        {nsec: 854775807, sec: 9223372036}\n  depth: 100\n  durability: 2\n  history:
        1\n  lifespan: {nsec: 854775807, sec: 9223372036}\n  liveliness: 1\n  liveliness_lease_duration:
        {nsec: 854775807, sec: 9223372036}\n  reliability: 1"
      serialization_format: cdr
      type: nav_msgs/msg/Odometry
      type_description_hash: 
        RIHS01_3cc97dc7fb7502f8714462c526d369e35b603cfc34d946e3f2eda2766dfec6e0
  - message_count: 193
    topic_metadata:
      name: /tf
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:
        {nsec: 854775807, sec: 9223372036}\n  depth: 100\n  durability: 2\n  history:
        1\n  lifespan: {nsec: 854775807, sec: 9223372036}\n  liveliness: 1\n  liveliness_lease_duration:
        {nsec: 854775807, sec: 9223372036}\n  reliability: 1"
      serialization_format: cdr
      type: tf2_msgs/msg/TFMessage
      type_description_hash: 
        RIHS01_e369d0f05a23ae52508854b66f6aa0437f3449d652e8cbf22d5abe85d020f087
  - message_count: 579
    topic_metadata:
      name: /bearing_fused
      offered_qos_profiles: "- avoid_ros_namespace_conventions: false\n  deadline:
        {nsec: 854775807, sec: 9223372036}\n  depth: 100\n  durability: 2\n  history:
        1\n  lifespan: {nsec: 854775807, sec: 9223372036}\n  liveliness: 1\n  liveliness_lease_duration:
        {nsec: 854775807, sec: 9223372036}\n  reliability: 1"
      serialization_format: cdr
      type: twaa_uwb_localization/msg/Bearing
      type_description_hash: 
        RIHS01_7ad7907a329058da15ba045bd147523cd01c76fdf3329795c8f88c2604ac277b
  version: 8
