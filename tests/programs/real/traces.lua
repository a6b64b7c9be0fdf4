-- Compiled traces, side exits that get patched, a flush of them all, and calls through the FFI.
local ffi = require("ffi")
ffi.cdef("int abs(int);")
assert(jit.status())

local function churn(count)
    local total, names = 0, {}
    for index = 1, count do
        if index % 7 == 0 then
            total = total + ffi.C.abs(-index)
        elseif index % 1000 == 1 then
            names[#names + 1] = tostring(index):rep(3)
        else
            total = bit.bxor(total, index) % 1000003
        end
    end
    return total, #table.concat(names)
end

for round = 1, 3 do
    print(churn(round * 300000))
    print(pcall(error, "unwound"))
    jit.flush()
end
