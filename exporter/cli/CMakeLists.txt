rdmawatch_library(cli explain timeline acceptance gate web CLI11::CLI11 PkgConfig::re2)
target_compile_definitions(cli PRIVATE RDMAWATCH_VERSION="${PROJECT_VERSION}")
rdmawatch_program(rdmawatch cli)

# `rdmawatch rules` carries the rules with it, so that it works wherever the program is installed.
set(rules_file ${PROJECT_SOURCE_DIR}/dashboards/helm/rules.yml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${rules_file})
file(READ ${rules_file} rules)
file(CONFIGURE OUTPUT rules_template.inc CONTENT "R\"yaml(@rules@)yaml\"\n" @ONLY)
target_include_directories(cli PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
