# Dropout on Julia's own arrays, through ccall.
#
# Usage: julia dropout.jl [PATH/TO/libconvolt.so]

const library = get(ARGS, 1, "libconvolt.so")
const Address = Ptr{Cvoid}

function check(status)
    status == 0 || error(unsafe_string(@ccall library.convolt_error_message()::Cstring))
    return nothing
end

"One of Convolt's objects. Finalisers may run in any order, since each keeps what it needs."
mutable struct Handle
    address::Address
    keeps::Any  # Memory that the object views.

    function Handle(make; keeps=nothing)
        result = Ref{Address}(C_NULL)
        check(make(result))
        finalizer(h -> @ccall(library.convolt_destroy(h.address::Address)::Cint), new(result[], keeps))
    end
end

Base.unsafe_convert(::Type{Address}, handle::Handle) = handle.address

struct Spec
    dtype::Cint
    layout::Cint
    rank::Cint
    shape::NTuple{8,Int64}
end

const F32 = 2

"Julia's first axis varies fastest, so its W×H×C×N array is Convolt's N×C×H×W."
function tensor(array::Array{Float32,N}) where {N}
    spec = Spec(F32, 0, N, ntuple(i -> i <= N ? size(array, N + 1 - i) : 0, 8))
    Handle(; keeps=array) do out
        @ccall library.convolt_tensor_view(
            C_NULL::Address, array::Ptr{Float32}, spec::Ref{Spec}, out::Ref{Address})::Cint
    end
end

function Dropout(rate; seed=0)
    device = Handle() do out
        @ccall library.convolt_device_open("cpu"::Cstring, 0::Cint, out::Ref{Address})::Cint
    end
    stream = Handle() do out
        @ccall library.convolt_stream_create(device::Address, out::Ref{Address})::Cint
    end
    Handle() do out
        @ccall library.convolt_dropout_create(
            stream::Address, rate::Cdouble, seed::UInt64, out::Ref{Address})::Cint
    end
end

function forward!(y, dropout, x)
    check(@ccall library.convolt_dropout_forward(
        dropout::Address, tensor(x)::Address, tensor(y)::Address, 1::Cdouble, 0::Cdouble)::Cint)
    return y
end

function backward!(dx, dropout, dy)
    check(@ccall library.convolt_dropout_backward(
        dropout::Address, tensor(dy)::Address, tensor(dx)::Address, 1::Cdouble, 0::Cdouble)::Cint)
    return dx
end

function describe(dropout)
    rate, seed, position = Ref{Cdouble}(), Ref{UInt64}(), Ref{UInt64}()
    check(@ccall library.convolt_dropout_describe(
        dropout::Address, rate::Ref{Cdouble}, seed::Ref{UInt64}, position::Ref{UInt64})::Cint)
    return (rate=rate[], seed=Int(seed[]), position=Int(position[]))
end

function main()
    x = 1 .+ rand(Float32, 5, 4, 3, 2)
    dropout = Dropout(0.5; seed=42)
    GC.gc()  # The device's and the stream's handles may go; the dropout still works.

    y = forward!(similar(x), dropout, x)
    kept = y .!= 0
    println("kept $(count(kept)) of $(length(x)), doubled: ", y == 2 .* x .* kept)
    dx = backward!(similar(x), dropout, ones(Float32, size(x)))
    println("the gradient has the same mask: ", dx == 2 .* kept)
    println("the next mask is new: ", forward!(similar(x), dropout, x) != y)
    println(describe(dropout))

    try
        forward!(zeros(Float32, 7), dropout, x)
    catch failure
        println("a mistake is an error: ", failure.msg)
    end
end

main()
