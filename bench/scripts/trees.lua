-- Tables, closures, strings and the garbage collector. The argument is the number of rounds.

local state = 1
local function random(limit)
    state = state * 48271 % 2147483647
    return state % limit
end

local function insert(node, key)
    if not node then
        return { key = key }
    elseif key < node.key then
        node.left = insert(node.left, key)
    else
        node.right = insert(node.right, key)
    end
    return node
end

local function visit(node, action)
    if node then
        visit(node.left, action)
        action(node.key)
        visit(node.right, action)
    end
end

local checksum = 0
for _ = 1, tonumber(arg[1]) do
    local root
    for _ = 1, 3000 do
        root = insert(root, random(100000))
    end
    local words = {}
    visit(root, function(key) words[#words + 1] = string.format("%x", key):reverse() end)
    table.sort(words)
    for word in table.concat(words, " "):gmatch("%a+") do
        checksum = (checksum * 31 + #word + word:byte()) % 1000000007
    end
end
print(checksum)
