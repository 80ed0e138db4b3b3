#include "tests/support/files.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace rdmawatch::test {

std::string source_path(std::string_view relative) { return std::filesystem::path(SOURCE_DIR) / relative; }

Tree::Tree(std::initializer_list<std::pair<std::string, std::string>> files)
    : root_(std::filesystem::temp_directory_path() / "rdmawatch-test-XXXXXX") {
  if (mkdtemp(root_.data()) == nullptr) throw std::runtime_error("cannot make " + root_);
  for (const auto& [name, content] : files) write(name, content);
}

Tree::~Tree() {
  std::error_code ignored;
  std::filesystem::remove_all(root_, ignored);
}

std::string Tree::path(std::string_view relative) const {
  return relative.empty() ? root_ : root_ + '/' + std::string(relative);
}

std::string Tree::write(std::string_view relative, std::string_view content) const {
  const std::filesystem::path file = path(relative);
  std::filesystem::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << content;
  return file;
}

}  // namespace rdmawatch::test
