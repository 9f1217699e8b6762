hoist-profile 1
input c4e95cf2eb6c37db91b063368a59e524966d9a1ffe3e810b85382868e30bfc32 version-1.wat
unmeasured 0 2
function 0 0 8
function 0 1 2
function 0 3 1
  loop 3 10 0:1 1:9
  local 3 1 1 3:1
  table 14 10 0:3 1:7
  call 35 10 0:8 1:2
  branch 47 10 0:1 1:9
function 0 4 1
end
