//! Runs a sentence encoder.

use std::{error::Error, sync::Arc};

use rten::{ModelOptions, NodeId, RunOptions, ThreadPool, Value, op_registry};
use weaver_router::{Embedder, Vector};

use crate::tokenizer::Tokenizer;

type Failure = Box<dyn Error + Send + Sync>;

pub(crate) struct Model {
    graph: rten::Model,
    tokenizer: Tokenizer,
    output: NodeId,
    /// Queries never wait behind the catalogue, which has threads of its own.
    query_threads: Arc<ThreadPool>,
}

impl Model {
    pub(crate) fn load(weights: Vec<u8>, tokenizer: &[u8]) -> Result<Self, Failure> {
        let tokenizer = Tokenizer::read(tokenizer)?;
        // What BERT-like encoders use. Each operator left out makes the program smaller.
        #[rustfmt::skip]
        let operators = op_registry!(
            Abs, Add, And, Cast, Clip, Concat, ConstantOfShape, CumSum, DequantizeLinear, Div,
            DynamicQuantizeLinear, Equal, Erf, Expand, Flatten, Gather, GatherElements, Gelu, Gemm,
            GreaterOrEqual, Identity, IsNaN, LayerNormalization, Less, Log, MatMul, MatMulInteger,
            Min, Mul, Neg, Not, Pow, Range, ReduceL2, ReduceMean, ReduceSum, Relu, Reshape, Shape,
            Slice, Softmax, Sqrt, Squeeze, Sub, Tanh, Transpose, Unsqueeze, Where
        );
        let graph = ModelOptions::with_ops(operators).prepack_weights(true).load(weights);
        let graph = graph.map_err(|cause| format!("its ONNX file does not load: {cause}"))?;
        let output = *graph.output_ids().first().ok_or("it has no output")?;
        let query_threads = Arc::new(ThreadPool::with_num_threads(1));
        Ok(Self { graph, tokenizer, output, query_threads })
    }

    /// One text at a time, because a quantised model's vector would otherwise depend on its batch.
    pub(crate) fn embed_on(
        &self,
        threads: &Arc<ThreadPool>,
        text: &str,
    ) -> Result<Vector, Failure> {
        let ids = self.tokenizer.encode(text);
        let count = ids.len();
        let mut inputs = Vec::new();
        for (name, values) in [
            ("input_ids", ids),
            ("attention_mask", vec![1; count]),
            ("token_type_ids", vec![0; count]),
        ] {
            if let Some(node) = self.graph.find_node(name) {
                inputs.push((node, Value::from_shape([1, count], values)?.into()));
            }
        }
        let options = RunOptions::default().with_thread_pool(Some(threads.clone()));
        let [states] = self.graph.run_n(inputs, [self.output], Some(options))?;
        let ([_, _, width], states) = states.into_shape_vec::<f32, 3>()?;
        let mut sum = vec![0.0; width];
        for token in states.chunks(width.max(1)) {
            sum.iter_mut().zip(token).for_each(|(sum, value)| *sum += value);
        }
        Ok(Vector::new(&sum))
    }
}

impl Embedder for Model {
    fn embed(&self, text: &str) -> Result<Vector, Failure> {
        self.embed_on(&self.query_threads, text)
    }
}
