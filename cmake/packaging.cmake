# Installing, and the Debian package.
include(GNUInstallDirs)

# The agent looks for the other two beside its own binary.
install(TARGETS fairshare fairshare-supervisor fairshare-tasks)
install(TARGETS fairshare-slurm)
install(FILES config/completion/fairshare.bash
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME fairshare)
install(FILES config/systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME fairshare.conf)
install(FILES config/systemd/logind.conf DESTINATION lib/systemd/logind.conf.d RENAME fairshare.conf)
install(FILES config/queues.schema.json DESTINATION ${CMAKE_INSTALL_DATADIR}/fairshare)
install(DIRECTORY config/monitoring DESTINATION ${CMAKE_INSTALL_DATADIR}/fairshare)
install(FILES third_party/uplot/uPlot.LICENSE TYPE DOC)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(FILES config/queues.yaml config/busy-cluster.yaml DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)

install(CODE "
  set(source_directory [[${PROJECT_SOURCE_DIR}]])
  set(binary [[$<TARGET_FILE:fairshare>]])
  set(bindir [[${CMAKE_INSTALL_BINDIR}]])
  set(datadir [[${CMAKE_INSTALL_DATADIR}]])
  set(mandir [[${CMAKE_INSTALL_MANDIR}]])")
install(SCRIPT cmake/install_generated.cmake)

# Only the package writes to /etc, since dpkg keeps an administrator's edits and `cmake --install` would not.
set(package_only COMPONENT debian EXCLUDE_FROM_ALL)
install(FILES config/systemd/queues.yaml DESTINATION /etc/fairshare ${package_only})
install(FILES config/systemd/fairshare.default DESTINATION /etc/default RENAME fairshare ${package_only})
install(FILES config/systemd/fairshare-agent.default DESTINATION /etc/default RENAME fairshare-agent ${package_only})

# scripts/package makes a second package of these.
install(CODE "set(slurm_commands ${slurm_commands})" COMPONENT slurm EXCLUDE_FROM_ALL)
install(SCRIPT cmake/install_slurm_links.cmake COMPONENT slurm EXCLUDE_FROM_ALL)

set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/cmake/debian/slurm_package.cmake)
set(CPACK_GENERATOR DEB)
set(CPACK_INSTALL_CMAKE_PROJECTS
    ${PROJECT_BINARY_DIR} fairshare Unspecified /
    ${PROJECT_BINARY_DIR} fairshare debian /)
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/cmake/debian/compress_manual.cmake)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_CONTACT "Local build")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "hierarchical fair-share cluster scheduler")
set(CPACK_PACKAGE_DESCRIPTION "Divides the CPUs, memory and GPUs of a cluster among a tree of queues, and runs
commands on its nodes. One command is the daemon, the node agent, the client
and a simulator. Installing the package starts no service.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# systemd provides systemd-sysusers. The small package comes first so that a container does not get systemd.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "systemd-standalone-sysusers | systemd-sysusers")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, ca-certificates")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${PROJECT_SOURCE_DIR}/cmake/debian/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
