// What ExclusivelyOwned saves over IntrusivePtr, measured side by side:
//   c++ -O2 -DNDEBUG -std=c++20 -pthread -Icpp tools/time_ownership.cpp -o time_ownership
#include "benchmarks/costs/ownership.cpp"
