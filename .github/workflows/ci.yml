name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  ROS_AUTOMATIC_DISCOVERY_RANGE: LOCALHOST

jobs:
  uv:
    name: uv, on the ROS wheels
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: sudo apt-get update && sudo apt-get install -y g++ python3-dev python3-venv
      - run: .ci/run

  without-ros:
    name: pip without ROS, on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    env:
      CXX: none # as on a machine with no compiler
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install ".[view]" pytest hypothesis
      - run: pytest test/test_without_ros.py

  jazzy:
    name: colcon, on a stock Jazzy
    runs-on: ubuntu-24.04
    container: ros:jazzy
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/twaa_uwb_localization
      # These are the steps of the README.
      - name: Install the dependencies
        run: |
          source /opt/ros/jazzy/setup.bash
          apt-get update && apt-get install -y python3-venv ros-dev-tools
          rosdep update && rosdep install -y --ignore-src --from-paths src
          python3 -m venv --system-site-packages /opt/twaa-venv
          /opt/twaa-venv/bin/pip install -r src/twaa_uwb_localization/requirements.txt
      - name: Build
        run: |
          source /opt/ros/jazzy/setup.bash
          colcon build --packages-select twaa_uwb_localization
      - name: Run the demo
        run: |
          source install/setup.bash && source /opt/twaa-venv/bin/activate
          twaa-uwb demo
      - name: Test, launch files included
        run: |
          apt-get install -y --no-install-recommends mosquitto gpsd # a container starts no service
          source install/setup.bash && source /opt/twaa-venv/bin/activate
          python3 -c "import launch_ros"
          cd src/twaa_uwb_localization && pip install -r requirements.txt evo
          PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python3 -m pytest
