# Links `target` so that it starts quickly: loading and relocating its libraries would take as long as all the rest of
# `sbatch`. The C library stays shared, as accounts may come from its plugins.
function(link_for_quick_start target)
  pkg_check_modules(OWN REQUIRED QUIET libssl libcrypto libnghttp2 libcares libutf8proc zlib)
  list(REMOVE_ITEM OWN_STATIC_LIBRARIES dl pthread)
  list(REMOVE_DUPLICATES OWN_STATIC_LIBRARIES)
  foreach(name ${OWN_STATIC_LIBRARIES} yaml-cpp pugixml)
    find_library(ARCHIVE_${name} lib${name}.a)
    if(FAIRSHARE_SHARED_RPC OR NOT GRPC_ARCHIVE OR NOT ARCHIVE_${name})
      return()
    endif()
    list(APPEND archives ${ARCHIVE_${name}})
  endforeach()
  # Taken whole and first, the archives leave nothing for their shared twins to supply.
  target_link_options(${target} PRIVATE -no-pie -static-libstdc++ -static-libgcc LINKER:--gc-sections,--as-needed
    LINKER:--whole-archive ${archives} LINKER:--no-whole-archive)
  # Protobuf parses the description of every message before main, which is most of the instructions of `sbatch`.
  # It also does so when reflection first asks for one, so the early call can go to a function that does nothing.
  set(parse_early _ZN6google8protobuf8internal20AddDescriptorsRunnerC1EPKNS1_15DescriptorTableE)
  target_link_options(${target} PRIVATE LINKER:--wrap=${parse_early},--defsym=__wrap_${parse_early}=DoNothing)
endfunction()
