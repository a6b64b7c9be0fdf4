/* Linked many times over, this makes a large program whose debug information is a compiler's own.
 * Every tenth copy does some work. One more is compiled with -DMAIN. */
#include <algorithm>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

using Task = std::function<size_t()>;
std::vector<Task> &tasks();

#ifdef MAIN

std::vector<Task> &tasks()
{
    static std::vector<Task> all;
    return all;
}

int main()
{
    size_t total = 0;
    for (size_t index = 0; index < tasks().size(); index += 10)
        total += tasks()[index]();
    printf("%zu\n", total);
}

#else

namespace
{

template <int Kind> struct Word {
    std::string text;
    bool operator<(const Word &other) const
    {
        return text < other.text;
    }
};

template <int Kind> size_t count_words()
{
    std::map<Word<Kind>, std::shared_ptr<Word<Kind>>> by_word;
    std::unordered_map<int, std::set<Word<Kind>>> by_length;
    std::vector<Word<Kind>> words;
    for (int number = 0; number < 2000; number++) {
        std::ostringstream text;
        text << number * 7919 % 1009;
        words.push_back({text.str()});
    }
    std::stable_sort(words.begin(), words.end());
    for (const Word<Kind> &word : words) {
        by_word[word] = std::make_shared<Word<Kind>>(word);
        by_length[word.text.size()].insert(word);
    }
    return by_word.size() + by_length.size();
}

__attribute__((constructor)) void enrol()
{
    tasks().emplace_back([] { return count_words<0>() + count_words<1>() + count_words<2>(); });
}

} // namespace

#endif
