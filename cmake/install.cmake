# Three components: the program, its completions and manual, and the library for find_package.
include(CMakePackageConfigHelpers)

install(TARGETS shardwright COMPONENT program)

install(FILES README.md CONTRIBUTING.md TYPE DOC COMPONENT manual)
install(DIRECTORY docs examples jobs TYPE DOC COMPONENT manual USE_SOURCE_PERMISSIONS)

# The program writes its own completions, so a build for another machine has none.
function(install_completion shell folder name)
  set(script "${PROJECT_BINARY_DIR}/completion.${shell}")
  add_custom_command(OUTPUT "${script}" COMMAND shardwright completion ${shell} > "${script}" DEPENDS shardwright)
  add_custom_target(${shell}_completion ALL DEPENDS "${script}")
  install(FILES "${script}" RENAME ${name} DESTINATION "${CMAKE_INSTALL_DATADIR}/${folder}"
    COMPONENT manual)
endfunction()
if(NOT CMAKE_CROSSCOMPILING)
  install_completion(bash bash-completion/completions shardwright)
  install_completion(zsh zsh/site-functions _shardwright)
  install_completion(fish fish/vendor_completions.d shardwright.fish)
endif()

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/shardwright")
install(TARGETS shardwright_library EXPORT shardwright-targets COMPONENT library
  INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY include/shardwright TYPE INCLUDE COMPONENT library)
install(EXPORT shardwright-targets NAMESPACE shardwright:: DESTINATION "${package_folder}"
  COMPONENT library)
# Every later release keeps the interface of the earlier ones.
write_basic_package_version_file(shardwright-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/shardwright-config.cmake "${PROJECT_BINARY_DIR}/shardwright-config-version.cmake"
  DESTINATION "${package_folder}" COMPONENT library)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Shardwright developers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS mpi-default-bin)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS mpi-default-dev)
include(CPack)
