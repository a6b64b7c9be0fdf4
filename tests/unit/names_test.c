#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "stacks/names/spelling.h"
#include "support/memory.h"

static void check(char *(*spell)(const char *), const char *const cases[][2], size_t count)
{
    for (size_t index = 0; index < count; index++) {
        AUTO_FREE char *spelled = spell(cases[index][0]);
        assert_string_equal(spelled, cases[index][1]);
    }
}

static void clones_take_the_name_of_their_function(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"f.cold", "f"},
        {"f.constprop.0.isra.0.cold", "f"},
        {"f.lto_priv.12", "f"},
        {"nested.3", "nested"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"_ZN1a4cold17h0123456789abcdefE.llvm.77", "_ZN1a4cold17h0123456789abcdefE"},
        {"_ZN13$LT$a..cold..bE", "_ZN13$LT$a..cold..bE"},
        {"main.partition", "main.partition"},
        {"main.run.func1.2", "main.run.func1.2"},
    };
    check(without_suffixes, cases, COUNT_OF(cases));
}

static void a_plain_name_is_in_its_symbol(void **state)
{
    (void)state;
    assert_string_equal(unmangled_word("store::Table::find_2"), "find_2");
    assert_string_equal(unmangled_word("find"), "find");
    static const char *const others[] = {"std::string", "operator new", "Table::~Table",
                                         "find<int>", "gr\303\274n"};
    for (size_t index = 0; index < COUNT_OF(others); index++)
        assert_null(unmangled_word(others[index]));
}

static void names_lose_parameters_and_hashes(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"_ZNK2ns5Shape4areaEi", "ns::Shape::area"},
        {"_Z3maxIiET_S0_S0_", "max<int>"},
        {"_ZN1AclEv", "A::operator()"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_RNvCs15kBYyAo9fc_7mycrate7example", "mycrate::example"},
        {"_Znot mangled", "_Znot mangled"},
        {"i", "i"},
    };
    check(demangled, cases, COUNT_OF(cases));
}

static void types_are_spelled_as_gdb_does(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"f<long unsigned int, long long int>", "f<unsigned long, long long>"},
        {"f<const char*, const long int&>", "f<char const*, long const&>"},
        {"f<const (anonymous namespace)::P, int>", "f<(anonymous namespace)::P const, int>"},
        {"f<const std::pair<const A, B> >", "f<std::pair<A const, B> const>"},
        {"f<along int>", "f<along int>"},
        {"f<long int, main()::<lambda(int)> >", "f<long int, main()::<lambda(int)> >"},
    };
    check(with_canonical_types, cases, COUNT_OF(cases));
}

static void no_name_breaks_a_folded_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"[u8; 4]", "[u8: 4]"},
        {"a\r\nb\x7f\xc2\x85z", "a  b  z"},
        {"frame 12", "frame_12"},
        {"frame\t1.5\n", "frame_1.5"},
        {"frame 12x", "frame 12x"},
        {"", "[unknown]"},
        {"\xc3\xa9\xf0\x9f\x94\xa5", "\xc3\xa9\xf0\x9f\x94\xa5"},
        {"\xc0\xbb\xed\xa0\x80\xe2\x82", "???????"},
    };
    check(foldable, cases, COUNT_OF(cases));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(clones_take_the_name_of_their_function),
        cmocka_unit_test(names_lose_parameters_and_hashes),
        cmocka_unit_test(a_plain_name_is_in_its_symbol),
        cmocka_unit_test(types_are_spelled_as_gdb_does),
        cmocka_unit_test(no_name_breaks_a_folded_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
