# Nav2 (Jazzy) for a differential-drive robot that has UWB and wheel odometry, but no lidar. nav2.launch.py uses it.
# The robot avoids only what is on the map: it does not see people. Set its radius and speeds, and add its sensors.
# Topics are relative, so that the file serves in any namespace. What is not named here keeps Nav2's default.

bt_navigator:
  ros__parameters:
    default_server_timeout: 2000     # ms; with 20, a busy computer drops goals

controller_server:
  ros__parameters:
    failure_tolerance: 0.3
    controller_plugins: [FollowPath]
    FollowPath:
      plugin: nav2_regulated_pure_pursuit_controller::RegulatedPurePursuitController
      desired_linear_vel: 0.5
      rotate_to_heading_angular_vel: 1.0
      transform_tolerance: 1.0       # s to wait for a late transform before the goal is dropped

velocity_smoother:
  ros__parameters:
    velocity_timeout: 0.3            # s; the robot stops during such a wait

global_costmap:
  global_costmap:
    ros__parameters:
      # With one tag there is no map to odom before an initial pose or a short drive. Nav2 would give up after 60 s.
      initial_transform_timeout: 31536000.0
      robot_radius: 0.3
      track_unknown_space: true
      plugins: [static_layer, inflation_layer]
      static_layer:
        plugin: nav2_costmap_2d::StaticLayer
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 1.0        # keeps paths in the middle of an aisle, which leaves room for the fixes' error
        cost_scaling_factor: 3.0

local_costmap:
  local_costmap:
    ros__parameters:
      initial_transform_timeout: 31536000.0
      global_frame: odom
      rolling_window: true
      width: 4
      height: 4
      resolution: 0.05
      publish_frequency: 2.0
      robot_radius: 0.3
      plugins: [static_layer, inflation_layer]
      static_layer:
        plugin: nav2_costmap_2d::StaticLayer
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 1.0
        cost_scaling_factor: 3.0

# It insists on a zone and a source, and stops the robot while an enabled source is silent.
collision_monitor:
  ros__parameters:
    base_frame_id: base_link
    polygons: [ahead]
    ahead:
      type: polygon
      action_type: approach
      footprint_topic: local_costmap/published_footprint
    observation_sources: [scan]
    scan:
      type: scan
      topic: scan
      enabled: false                 # true if the robot has a lidar

# It insists on a kind of dock, even where there is none.
docking_server:
  ros__parameters:
    dock_plugins: [dock]
    dock:
      plugin: opennav_docking::SimpleChargingDock
