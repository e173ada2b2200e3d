# deploy/build arm64 deploy/poller/afresh.yaml
# sam deploy --guided --template deploy/poller/template.yaml
AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: afresh polls a partner until each answer is final, with tasks in SQS and verdicts in DynamoDB.

Parameters:
  PartnerUrl:
    Type: String
    Description: The start of the partner's API, without a final slash.
    AllowedPattern: https?://.+
  PartnerTokenSecret:
    Type: String
    Description: The name or ARN of a Secrets Manager secret that holds the partner's bearer token.
    MinLength: 1
  CallbackUrl:
    Type: String
    Description: The start of the addresses that take the verdicts, without a final slash.
    AllowedPattern: https?://.+
  MaximumConcurrency:
    Type: Number
    Description: The most invocations at once. Each runs up to ten tasks.
    MinValue: 2
    MaxValue: 1000
    Default: 20
  Architecture:
    Type: String
    Description: The one that function.zip was built for.
    AllowedValues: [arm64, x86_64]
    Default: arm64
  AlarmTopicArn:
    Type: String
    Description: The SNS topic that the alarms notify. Without one they only show in CloudWatch.
    Default: ""

Conditions:
  Notifies: !Not [!Equals [!Ref AlarmTopicArn, ""]]

Resources:
  # There is no redrive policy, because afresh moves dead letters itself.
  Queue:
    Type: AWS::SQS::Queue
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      QueueName: !Ref AWS::StackName
      MessageRetentionPeriod: 1209600
      VisibilityTimeout: 360 # six times the function's timeout
      SqsManagedSseEnabled: true

  DeadQueue:
    Type: AWS::SQS::Queue
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      QueueName: !Sub ${AWS::StackName}-dead
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true

  Ledger:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: id, AttributeType: S}
        - {AttributeName: queue, AttributeType: S}
      KeySchema:
        - {AttributeName: id, KeyType: HASH}
        - {AttributeName: queue, KeyType: RANGE}
      TimeToLiveSpecification: {AttributeName: ttl, Enabled: true}

  Function:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: function.zip
      Handler: bootstrap
      Runtime: provided.al2023
      Architectures: [!Ref Architecture]
      MemorySize: 256
      Timeout: 60
      Role: !GetAtt Role.Arn
      LoggingConfig:
        LogFormat: JSON
        LogGroup: !Ref Logs
      # Each retry is a new message, and loop detection would strand a task after about 16.
      RecursiveLoop: Allow
      Environment:
        Variables:
          # These two tell afresh of RecursiveLoop and FunctionResponseTypes. Change them together.
          AFRESH_RECURSIVE_LOOP: Allow
          AFRESH_FUNCTION_RESPONSE_TYPES: ReportBatchItemFailures
          QUEUE_URL: !Ref Queue
          LEDGER_TABLE: !Ref Ledger
          PARTNER_URL: !Ref PartnerUrl
          PARTNER_TOKEN: !Sub "{{resolve:secretsmanager:${PartnerTokenSecret}}}"
          CALLBACK_URL: !Ref CallbackUrl
      Events:
        Tasks:
          Type: SQS
          Properties:
            Queue: !GetAtt Queue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig:
              MaximumConcurrency: !Ref MaximumConcurrency
        # SQS deletes a message after 14 days, and this renews dead letters before then.
        Daily:
          Type: Schedule
          Properties:
            Schedule: rate(1 day)

  Logs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      RetentionInDays: 30

  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: lambda.amazonaws.com}
            Action: sts:AssumeRole
      Policies:
        - PolicyName: afresh
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action:
                  - sqs:GetQueueAttributes
                  - sqs:SendMessage
                  - sqs:ReceiveMessage
                  - sqs:DeleteMessage
                  - sqs:ChangeMessageVisibility
                Resource: [!GetAtt Queue.Arn, !GetAtt DeadQueue.Arn]
              - Effect: Allow
                Action:
                  - dynamodb:DescribeTable
                  - dynamodb:GetItem
                  - dynamodb:PutItem
                Resource: [!GetAtt Ledger.Arn]
              - Effect: Allow
                Action:
                  - logs:CreateLogStream
                  - logs:PutLogEvents
                Resource: [!GetAtt Logs.Arn]

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: There are dead letters. See them with `afresh list JOB --by-error`.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt DeadQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [Notifies, [!Ref AlarmTopicArn], []]

  ErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Invocations keep failing, and tasks wait. Read the log, and run `afresh doctor --function`.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref Function}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If [Notifies, [!Ref AlarmTopicArn], []]

Outputs:
  FunctionName:
    Description: For `afresh doctor --function`.
    Value: !Ref Function
  QueueUrl:
    Description: Producers send here. It is QUEUE_URL for the afresh commands.
    Value: !Ref Queue
  LedgerTable:
    Description: LEDGER_TABLE for the afresh commands.
    Value: !Ref Ledger
