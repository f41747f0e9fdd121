//! The parsed form of an expression.

use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Flow,
    Filter,
}

/// Chains are flat lists, so the tree is only as deep as the text's nesting.
#[derive(Debug, Clone)]
pub(crate) enum Node {
    Constant(Value),
    Name(String),
    Whole,
    List(Vec<Node>),
    Set(Vec<Node>),
    Access(Box<Node>, Vec<Access>),
    Sign { negate: bool, operand: Box<Node> },
    Not(Box<Node>),
    And(Vec<Node>),
    Or(Vec<Node>),
    Compare(Box<Node>, Vec<(Operator, Node)>),
}

#[derive(Debug, Clone)]
pub(crate) enum Access {
    Field(String),
    Subscript(Node),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operator {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    NotIn,
    Contains,
    NotContains,
}

impl Node {
    /// A list, built once here when every item is constant.
    pub(crate) fn list(items: Vec<Node>) -> Self {
        let constant = |item: &Node| match item {
            Node::Constant(value) => Some(value.clone()),
            _ => None,
        };
        items.iter().map(constant).collect::<Option<_>>().map_or(Self::List(items), Self::Constant)
    }

    pub(crate) fn is_set(&self) -> bool {
        matches!(self, Self::Set(_))
    }
}
