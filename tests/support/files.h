#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

namespace rdmawatch::test {

// A path inside the checkout.
std::string source_path(std::string_view relative);

// A temporary folder, declared with its files in one expression.
class Tree {
 public:
  Tree(std::initializer_list<std::pair<std::string, std::string>> files = {});
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;
  ~Tree();

  std::string path(std::string_view relative = {}) const;
  // Writes in place, making folders as needed, and returns the full path.
  std::string write(std::string_view relative, std::string_view content) const;

 private:
  std::string root_;
};

}  // namespace rdmawatch::test
