/* Ordinary C for the optimiser to inline, clone and split, with calls into libc and back. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct node {
    struct node *left, *right;
    char key[24];
};

static unsigned next_random(void)
{
    static unsigned state = 1;
    state = state * 1103515245 + 12345;
    return state >> 8;
}

static struct node *new_node(const char *key)
{
    struct node *node = calloc(1, sizeof(*node));
    if (!node)
        abort();
    snprintf(node->key, sizeof(node->key), "%s", key);
    return node;
}

static struct node *insert(struct node *tree, const char *key)
{
    if (!tree)
        return new_node(key);
    if (strcmp(key, tree->key) < 0)
        tree->left = insert(tree->left, key);
    else
        tree->right = insert(tree->right, key);
    return tree;
}

static double sum_and_free(struct node *tree)
{
    if (!tree)
        return 0;
    double sum = sum_and_free(tree->left) + strtod(tree->key, NULL) + sum_and_free(tree->right);
    free(tree);
    return sum;
}

static unsigned digit_sum(unsigned number, unsigned base)
{
    unsigned sum = 0;
    for (; number; number /= base)
        sum += number % base;
    return sum;
}

static int compare_digit_sums(const void *left, const void *right)
{
    return digit_sum(*(const unsigned *)left, 10) - digit_sum(*(const unsigned *)right, 10);
}

__attribute__((noinline)) static unsigned median(size_t count, unsigned limit)
{
    unsigned numbers[count];
    for (size_t index = 0; index < count; index++)
        numbers[index] = next_random() % limit;
    qsort(numbers, count, sizeof(*numbers), compare_digit_sums);
    return numbers[count / 2];
}

static unsigned long fibonacci(unsigned index)
{
    return index < 2 ? index : fibonacci(index - 1) + fibonacci(index - 2);
}

int main(int argc, char **argv)
{
    struct node *tree = NULL;
    for (int count = 0; count < 600; count++) {
        char key[24];
        sprintf(key, "%g", median(8 + count % 8, 100000) / 7.0);
        tree = insert(tree, key);
    }
    printf("%s %f %lu\n", argv[0], sum_and_free(tree), fibonacci(23 + argc));
    return 0;
}
