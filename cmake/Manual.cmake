# What is installed beside the command, by `make install` and by pip: the manual, and completion for three shells.

set(share ${CMAKE_INSTALL_DATADIR})
if(SKBUILD)
  set(share ${SKBUILD_DATA_DIR}/share)
endif()

install(FILES packaging/weir.1 DESTINATION ${share}/man/man1)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION ${share}/doc/weir)
install(DIRECTORY docs examples DESTINATION ${share}/doc/weir PATTERN __pycache__ EXCLUDE)
install(FILES packaging/completion/weir.bash DESTINATION ${share}/bash-completion/completions RENAME weir)
install(FILES packaging/completion/weir.fish DESTINATION ${share}/fish/vendor_completions.d)
install(FILES packaging/completion/weir.zsh DESTINATION ${share}/zsh/site-functions RENAME _weir)
