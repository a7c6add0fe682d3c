{ Short calls, so that many samples fall in prologues and epilogues. }
program nested;
var total: int64;

procedure inner(n: longint);
var words: array[0..7] of int64;
begin
  fillchar(words, sizeof(words), n);
  total := total + words[n and 7];
end;

procedure outer;
var i: longint;
begin
  for i := 1 to 20000000 do inner(i);
end;

begin
  outer;
end.
