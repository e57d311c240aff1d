# Everything that builds and tests Shardwright, for users without root (docs/install.md).
name: shardwright
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake>=3.22
  - make
  - openmpi  # Or mpich.
  - tbb-devel
  - metis
  - libhwy
  - hdf5
  - libboost-devel>=1.81
  - fmt
  - libprotobuf
  - libonnx
  - zlib
  - xxhash
  # For the tests.
  - gtest
  - gmock
  - benchmark
  - python>=3.11,<3.14  # The tests' Python packages have wheels for these.
  - pip
  - time
  - zsh
  - fish
