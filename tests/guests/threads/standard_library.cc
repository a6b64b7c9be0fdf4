/* C++ threads pass values and exceptions through futures. */
#include <future>
#include <stdexcept>

#include "check.h"

int main()
{
    auto value = std::async(std::launch::async, [] { return 42; });
    auto failure = std::async(std::launch::async, [] { throw std::runtime_error("thrown"); });
    CHECK_EQUAL(value.get(), 42);
    try {
        failure.get();
    } catch (const std::runtime_error &error) {
        puts(error.what());
    }
}
