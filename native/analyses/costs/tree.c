#include "analyses/costs/tree.h"

#include <sys/param.h>

#include "analyses/analysis.h"
#include "analyses/costs/guesses.h"

#define MAX_NODES (1UL << 20)

struct node {
    uint32_t parent, row;
    uint32_t depth;
    uint32_t latest_child;
    uint64_t calls, own;
    uint64_t dropped; /* The cost of children that are gone. */
};

static struct {
    ARRAY(struct node) nodes; /* A parent comes before its children, and the root first. */
    struct map children;
    size_t room;
    uint64_t charged, largest_dropped;
    bool must_forget; /* The stacks of the time before the range, so that they take no room. */
} tree;

void tree_begin(bool is_sliced)
{
    tree.must_forget = !is_sliced;
    ARRAY_PUSH(&tree.nodes, (struct node){0});
    tree.room = MAX_NODES;
}

void tree_charge(uint32_t node)
{
    if (tree.nodes.count)
        tree.nodes.items[node].own += ledger.clock[0] - TAKE(tree.charged, ledger.clock[0]);
}

static uint64_t child_key(uint32_t parent, uint32_t row)
{
    return (uint64_t)parent << 32 | row;
}

static uint64_t *inclusive_costs(void)
{
    uint64_t *costs = allocate(tree.nodes.count * sizeof(*costs));
    for (size_t index = tree.nodes.count - 1; index > 0; index--) {
        const struct node *node = &tree.nodes.items[index];
        costs[index] += node->own + node->dropped;
        costs[node->parent] += costs[index];
    }
    return costs;
}

/* The least power of two that no more than so many nodes reach. */
static uint64_t threshold_for(const uint64_t *costs, size_t most)
{
    size_t counts[64] = {0}, reaching = 0;
    for (size_t index = 1; index < tree.nodes.count; index++)
        if (costs[index])
            counts[63 - __builtin_clzl(costs[index])]++;
    int power = 63;
    for (; power > 0 && reaching + counts[power - 1] <= most; power--)
        reaching += counts[power - 1];
    return 1UL << power;
}

#define FOR_EACH_FRAME(frame)               \
    ARRAY_FOR_EACH(stack, &call_stacks.all) \
        for (struct shadow_frame *frame = (*stack)->frames; frame <= (*stack)->top; frame++)

/* Keeps the costliest nodes, and those that frames are at. */
static void prune(size_t most)
{
    AUTO_FREE uint64_t *costs = inclusive_costs();
    AUTO_FREE uint32_t *numbers = allocate(tree.nodes.count * sizeof(*numbers));
    AUTO_FREE bool *in_use = allocate(tree.nodes.count * sizeof(*in_use));
    uint64_t threshold = threshold_for(costs, most);
    FOR_EACH_FRAME(frame)
        in_use[frame->node] = true;

    map_free(&tree.children);
    tree.nodes.items[0].latest_child = 0;
    size_t kept = 1;
    for (size_t index = 1; index < tree.nodes.count; index++) {
        struct node node = tree.nodes.items[index];
        if (node.parent && !numbers[node.parent])
            continue;
        node.parent = numbers[node.parent];
        node.latest_child = 0;
        if (costs[index] >= threshold || in_use[index]) {
            numbers[index] = kept;
            map_put(&tree.children, child_key(node.parent, node.row), kept);
            tree.nodes.items[kept++] = node;
        } else {
            tree.nodes.items[node.parent].dropped += costs[index];
            tree.largest_dropped = MAX(tree.largest_dropped, costs[index]);
        }
    }
    tree.nodes.count = kept;
    tree.room = MAX(MAX_NODES, 2 * kept);
    FOR_EACH_FRAME(frame)
        frame->node = numbers[frame->node];
}

static uint32_t child_of(uint32_t parent, uint32_t row)
{
    uint32_t child = tree.nodes.items[parent].latest_child;
    if (child && tree.nodes.items[child].row == row)
        return child;
    child = map_get(&tree.children, child_key(parent, row));
    if (!child) {
        /* Which nodes are dropped depends on all that came before. */
        if (tree.nodes.count >= TREE_MOST_NODES)
            guesses_refuse();
        child = tree.nodes.count;
        ARRAY_PUSH(&tree.nodes,
                   (struct node){parent, row, .depth = tree.nodes.items[parent].depth + 1});
        map_put(&tree.children, child_key(parent, row), child);
    }
    tree.nodes.items[parent].latest_child = child;
    return child;
}

void tree_enter(struct shadow_frame *frame, bool counts_as_call)
{
    if (!tree.nodes.count)
        return;
    tree_charge(frame->node);
    bool forgets = call_stacks.is_selected && TAKE(tree.must_forget, false);
    if (forgets || tree.nodes.count >= tree.room)
        prune(MAX_NODES / 4);
    const struct node *caller = &tree.nodes.items[frame->node];
    uint32_t row = frame->edge->callee->row;
    if (caller->row != row && caller->row != ROW_DEEPER)
        frame->node = child_of(frame->node, caller->depth < TREE_MOST_DEPTH ? row : ROW_DEEPER);
    tree.nodes.items[frame->node].calls += counts_as_call;
}

uint32_t tree_add_root(uint32_t row)
{
    if (!tree.nodes.count)
        return 0;
    if (tree.nodes.count >= TREE_MOST_NODES)
        guesses_refuse();
    ARRAY_PUSH(&tree.nodes, (struct node){.row = row});
    return tree.nodes.count - 1;
}

uint64_t tree_largest_dropped(void)
{
    return tree.largest_dropped;
}

void tree_send(void)
{
    if (!tree.nodes.count)
        return;
    if (tree.nodes.count > TREE_MOST_NODES)
        prune(TREE_MOST_NODES);
    for (size_t index = 0, count = tree.nodes.count; index < count; index++) {
        uint64_t dropped = tree.nodes.items[index].dropped;
        if (dropped)
            ARRAY_PUSH(&tree.nodes, (struct node){index, ROW_SMALL, .own = dropped});
    }
    ARRAY_FOR_EACH(node, &tree.nodes)
        SEND_ROW(tree_node, {node->parent, node->row, node->calls, node->own});
}
