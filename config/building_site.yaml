# Two storeys of 16 x 10 m. Each has a Nav2 map, seven anchors, and a zone for every room.
frame: map

floors:                    # level is the z of what people walk on
  ground: {level: 0.0, map: building_ground.yaml}
  upper: {level: 3.2, map: building_upper.yaml}

anchors:
  A0: {position: [0.5, 0.5, 2.6]}
  A1: {position: [9.0, 0.4, 2.3]}
  A2: {position: [15.6, 3.0, 2.6]}
  A3: {position: [3.0, 4.6, 2.2]}
  A4: {position: [0.5, 9.5, 2.6]}
  A5: {position: [8.5, 9.6, 2.3]}
  A6: {position: [15.5, 9.5, 2.6]}
  B0: {position: [3.0, 0.4, 5.8]}
  B1: {position: [13.0, 0.4, 5.5]}
  B2: {position: [15.6, 4.5, 5.8]}
  B3: {position: [0.4, 4.0, 5.4]}
  B4: {position: [1.5, 9.6, 5.8]}
  B5: {position: [7.5, 8.0, 5.5]}
  B6: {position: [14.5, 9.6, 5.8]}

zones:
  # With no floor, a zone is on all. The simulator knows these two by their names.
  stairs: {polygon: [[7, 0], [7, 2], [0, 2], [0, 0]]}  # they rise from the first corner's end
  lift: {polygon: [[14, 0], [16, 0], [16, 2], [14, 2]]}
  lobby: {floor: ground, polygon: [[7, 0], [14, 0], [14, 2], [16, 2], [16, 5], [0, 5], [0, 2], [7, 2]]}
  kitchen: {floor: ground, polygon: [[0, 5], [6, 5], [6, 10], [0, 10]]}
  store: {floor: ground, polygon: [[6, 5], [11, 5], [11, 10], [6, 10]]}
  workshop: {floor: ground, polygon: [[11, 5], [16, 5], [16, 10], [11, 10]]}
  landing: {floor: upper, polygon: [[7, 0], [14, 0], [14, 2], [16, 2], [16, 5], [0, 5], [0, 2], [7, 2]]}
  office: {floor: upper, polygon: [[0, 5], [5, 5], [5, 10], [0, 10]]}
  library: {floor: upper, polygon: [[5, 5], [10, 5], [10, 10], [5, 10]]}
  meeting: {floor: upper, polygon: [[10, 5], [16, 5], [16, 10], [10, 10]]}

bodies:
  wearer:
    height: [0.8, 1.2]     # above its floor
    tags:
      T0: {position: [0.12, 0.0, 0.35]}
