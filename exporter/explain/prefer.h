#pragma once

#include <algorithm>
#include <vector>

namespace rdmawatch::explain {

template <typename T>
std::vector<const T*> pointers(const std::vector<T>& items) {
  std::vector<const T*> result;
  result.reserve(items.size());
  for (const T& item : items) result.push_back(&item);
  return result;
}

// Keeps the items that pass, unless none does.
template <typename T, typename Test>
void prefer(std::vector<const T*>& items, Test passes) {
  if (std::ranges::any_of(items, [&](const T* item) { return passes(*item); })) {
    std::erase_if(items, [&](const T* item) { return !passes(*item); });
  }
}

}  // namespace rdmawatch::explain
