# Makes Slurm's commands as links to our binary, unless that would replace other files.
set(folder $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/bin)
file(MAKE_DIRECTORY ${folder})
foreach(name ${slurm_commands})
  if(NOT EXISTS ${folder}/${name})
    file(CREATE_LINK fairshare-slurm ${folder}/${name} SYMBOLIC)
  endif()
endforeach()
