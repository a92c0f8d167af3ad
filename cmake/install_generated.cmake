# Runs while installing: only then is the prefix known, and a build does not pay for the man page.

function(install_text path text)
  cmake_path(ABSOLUTE_PATH path BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}/")
  message(STATUS "Installing: $ENV{DESTDIR}${path}")
  file(WRITE "$ENV{DESTDIR}${path}" "${text}")
  file(CHMOD "$ENV{DESTDIR}${path}" PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
  set(CMAKE_INSTALL_MANIFEST_FILES ${CMAKE_INSTALL_MANIFEST_FILES} "${path}" PARENT_SCOPE)
endfunction()

cmake_path(ABSOLUTE_PATH bindir BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}/")
cmake_path(ABSOLUTE_PATH bindir)
foreach(unit fairshare.service fairshare-agent.service)
  file(READ "${source_directory}/config/systemd/${unit}" text)
  string(REPLACE "/usr/bin/fairshare" "${bindir}/fairshare" text "${text}")
  install_text(lib/systemd/system/${unit} "${text}")
endforeach()

# Debian's zsh reads site-functions only under /usr/local.
set(zsh_directory site-functions)
if(CMAKE_INSTALL_PREFIX STREQUAL "/usr" AND EXISTS /etc/debian_version)
  set(zsh_directory vendor-completions)
endif()
file(READ "${source_directory}/config/completion/fairshare.zsh" text)
install_text("${datadir}/zsh/${zsh_directory}/_fairshare" "${text}")

string(TIMESTAMP date %Y-%m-%d UTC)
# Defaults must not show the home of whoever installs.
execute_process(COMMAND "${CMAKE_COMMAND}" -E env HOME=~ XDG_STATE_HOME=~/.local/state "${binary}" __manual ${date}
                OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
install_text("${mandir}/man1/fairshare.1" "${text}")
install_text("${mandir}/man1/fairshare-supervisor.1" ".so man1/fairshare.1\n")
