# The boosting, sgd and serving examples give a one-rank run's result on every backend.
include(../support/backends.cmake)

set(examples boosting sgd serving)
set(rank_counts 3 3 5) # the last of serving's groups has one rank
foreach(example ranks IN ZIP_LISTS examples rank_counts)
  test_on_each_backend(examples.${example} RANKS ${ranks}
                       BEFORE ${CMAKE_CURRENT_SOURCE_DIR}/same.sh ${ranks}
                       COMMAND $<TARGET_FILE:${example}>)
endforeach()

add_subdirectory(kmeans)
